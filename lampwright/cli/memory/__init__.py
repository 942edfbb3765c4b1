"""`lampwright memory ...`: reading and editing the cheatsheet."""

import typer

from lampwright.cli.memory import cheatsheets, editing, erasing, exchange, history, pruning, reading

app = typer.Typer(help="Read and edit the cheatsheet.", no_args_is_help=True, rich_markup_mode=None)
app.command("list")(reading.list_entries)
app.command()(cheatsheets.cheatsheets)
app.command()(cheatsheets.rename)
app.command()(reading.show)
app.command()(reading.search)
app.command()(editing.add)
app.command()(editing.edit)
app.command()(editing.remove)
app.command()(erasing.erase)
app.command()(pruning.prune)
app.command()(history.history)
app.command()(history.undo)
app.command()(reading.stats)
app.command()(reading.check)
app.command("export")(exchange.export_to)
app.command("import")(exchange.import_from)
