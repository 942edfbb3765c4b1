"""A model behind any OpenAI-compatible server. docs/servers.md describes how faults are handled."""

from lampwright.agent.backbones.server.backbone import ServerBackbone

__all__ = ["ServerBackbone"]
