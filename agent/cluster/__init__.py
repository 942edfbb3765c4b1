"""Solving each wave on a Ray cluster, while the memory and the curation stay with the driver."""

from lampwright.agent.cluster.agent import ClusterAgent

__all__ = ["ClusterAgent"]
