"""What the shell offers for a parameter. Click completes commands, options and choices by itself."""

import click

# This checks nothing, since the commands explain a bad path better than click does.
PATH = click.Path(readable=False)


def producer_names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from ngtf_viewer.capture.environment import AUTO
    from ngtf_viewer.loaders.registry import producers

    names = [AUTO, *(each.name for each in producers() if each.recipe)]
    return [name for name in names if name.startswith(typed)]
