"""`vidkit plugins`."""

from vidkit.cli.output import say
from vidkit.host.registry import HOOKS, installed


def plugins() -> None:
    """List the installed components, and any that are broken."""
    registry = installed()
    name_width = max((len(each.component.name) for each in registry.registrations), default=0)
    package_width = max((len(each.package) for each in registry.registrations), default=0)
    for base in HOOKS.values():
        say(f"{base.kind.replace('_', ' ').capitalize()}s")
        known = registry.of_kind(base)
        for each in known:
            name = each.component.name
            purpose = (each.component.__doc__ or "").strip().partition("\n")[0]
            say(f"  {name:{name_width}}  {each.package:{package_width}}  {purpose}".rstrip())
            if reason := each.unavailable():
                say(f"    unavailable: {reason}")
            rivals = [o.package for o in known if o.component.name == name and o is not each]
            if rivals:
                say(f"    name collision with {' and '.join(rivals)}: uninstall or rename one")
    if registry.failures:
        say("Broken plugins")
        for failure in registry.failures:
            say(f"  {failure.package} ({failure.plugin}): {failure.error}")
