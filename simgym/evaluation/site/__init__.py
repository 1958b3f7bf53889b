"""A leaderboard as a static site, with its tables and figures for papers. docs/site.md describes it."""

from collections.abc import Iterator
from pathlib import Path

from simgym.evaluation.board.model import Board
from simgym.evaluation.site.episodes import episode_data
from simgym.evaluation.site.escaping import script
from simgym.evaluation.site.figures import group_plots, pictures, system_looks
from simgym.evaluation.site.folder import check_folder, replace_site
from simgym.evaluation.site.formats import FORMATS
from simgym.evaluation.site.page import assets, board_data, index_html
from simgym.evaluation.site.tables import group_tables, published_table

__all__ = ["check_folder", "write_site"]


def write_site(board: Board, out: Path, *, episodes: bool = True) -> None:
    """Write `board` to `out/index.html`, in place of the site that is there. Other files are left alone.

    With `episodes=False`, the site holds no corpus text and no translation.
    """
    out = Path(out)
    check_folder(out)
    # All is made before anything is written, so that a fault in an entry leaves the old site whole.
    files = {path: body.encode() if isinstance(body, str) else body for path, body in _files(board, episodes)}
    replace_site(out, files)


def _files(board: Board, episodes: bool) -> Iterator[tuple[str, str | bytes]]:
    """The page comes last, so that it never names a file that is not yet there."""
    looks = system_looks(board)
    tables = [table for group in board.groups for table in group_tables(group)]
    for table in (*tables, *map(published_table, board.published)):
        if table.rows:
            yield from ((f"tables/{table.id}.{ending}", write(table)) for ending, write in FORMATS.items())
    for group in board.groups:
        for plot in group_plots(group, looks):
            yield from ((f"figures/{plot.id}.{ending}", picture) for ending, picture in pictures(plot))
        if episodes:
            yield from ((f"data/{name}.js", script(name, value)) for name, value in episode_data(group))
    yield from ((f"assets/{name}", content) for name, content in assets().items())
    yield "data/board.js", script("board", board_data(board, looks, episodes=episodes))
    yield "index.html", index_html(board)
