"""The settings under which a cycle runs on what was saved."""

from reconciler.config import Settings
from reconciler.config.settings import Deadlines
from reconciler.matchmaking.expressions import attributes_read
from reconciler.model.errors import UserError
from reconciler.sources.client import AdType
from reconciler.sources.saved.capture import Manifest

# A slow machine must not make a saved daemon look unreachable.
_DEADLINES = Deadlines(startd=600, collector=600, schedd=600, direct_queries=86_400)


def for_files(settings: Settings) -> Settings:
    return settings.model_copy(update={"deadlines": _DEADLINES, "settle": 0})


def for_capture(settings: Settings, manifest: Manifest) -> Settings:
    """Refuses settings that read what was not captured, which would pass for undefined."""
    scope = settings.scope
    expressions: list[tuple[str, AdType, str | bool | None]] = [
        *((f"The rule {r.name}", r.ad, r.when) for r in settings.rules if r.enabled),
        ("scope.schedds", "schedd", scope.schedds),
        ("scope.machines", "slot", scope.machines),
        ("scope.direct", "slot", scope.direct),
    ]
    for where, ad_type, text in expressions:
        held = {name.lower() for name in manifest.attributes.get(ad_type, ())}
        for name in attributes_read(text) if isinstance(text, str) else ():
            if name.lower() not in held:
                raise UserError(
                    f"{where} reads {name}, which this capture does not hold. Leave it out of the "
                    "settings, or take a new capture with the same --config."
                )
    return settings.model_copy(update={"deadlines": _DEADLINES, "settle": manifest.settle})
