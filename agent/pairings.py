"""Completing the settings for a model, and refusing what it cannot do, before any weights load."""

from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.settings import Settings
from lampwright.memory.recall import Mode
from lampwright.tasks.errors import InputError


def settle(settings: Settings, card: ModelCard) -> Settings:
    """The settings with every choice that was left to the model filled in."""
    settings = settings.but(
        model=card.name,
        solver=settings.solver or ("lamp" if card.has_latents else "best-of-n"),
        temperature=settings.temperature or card.sampling_temperature,
    )
    if settings.invite_code is None:
        # Invited, a small model writes a program for everything, and does worse.
        settings = settings.but(invite_code=not (card.is_small and settings.memory_mode is Mode.ADAPTIVE))
    if settings.solver == "lamp" and settings.lamp.variant == "appendix-d":
        settings = settings.but(
            max_tokens=settings.max_tokens or min(128, card.reply_length),
            diffusion={"steps": 10} | settings.diffusion,
        )
    if settings.solver in ("particle-filter", "beam") and card.kind == "diffusion":
        settings = settings.but(diffusion={"block": card.step_length} | settings.diffusion)
    if refusal := _refusal(settings, card):
        raise InputError(refusal)
    return settings


def _refusal(settings: Settings, card: ModelCard) -> str | None:
    if settings.solver == "lamp" and not card.has_latents:
        return (
            "LAMP edits a model's latents, which a server does not expose. "
            "With --base-url, use --solver direct, best-of-n, self-consistency, particle-filter or beam."
        )
    if settings.solver == "lamp" and settings.lamp.variant != "corrected" and card.kind != "diffusion":
        return f"The paper's LAMP needs a diffusion model. On {card.name}, use --lamp-variant corrected."
    if settings.solver == "nabla" and (card.kind != "causal" or settings.precision in ("int8", "int4")):
        return (
            "∇-Reasoner needs the gradients of a local causal model in float32 or bfloat16. "
            "Every other solver runs on a diffusion or quantised model, and all but lamp on a server."
        )
    if settings.workers and not settings.ray:
        return "--workers needs --ray."
    if settings.diffusion and card.kind != "diffusion":
        return f"The diffusion settings do not apply to {card.name}, which is not a diffusion model."
    if settings.curator_base_url and not settings.curator_model:
        return "--curator-base-url needs --curator-model."
    if settings.learn_from_key and not settings.learns:
        return "--learn-from-key needs a memory that learns: not a frozen one, nor the mode off or empty."
    if card.only_task is None:
        return None
    if settings.reward == "self":
        return f"{card.name} cannot read verifier prompts. Use --reward checker, rules or oracle."
    if settings.memory_mode not in (Mode.ADAPTIVE, Mode.OFF):
        return f"{card.name} cannot read a cheatsheet. Use --memory-mode adaptive or off."
    if settings.max_tokens not in (None, card.reply_length):
        return f"{card.name} always writes {card.reply_length} tokens. Leave out --max-tokens."
    return None
