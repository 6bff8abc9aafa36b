from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from perfcast.cli.flags import AcceptHostKey, AsJson, Seed
from perfcast.store import Store


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    target: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A real target, as for deploy.")
    ] = None,
    accept_host_key: AcceptHostKey = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Try the mechanics only, on too few runs.")
    ] = False,
    store: Annotated[
        Path | None, typer.Option(help="Keep the runs in this store. By default they are dropped.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Show the whole job on real measurements, in about three minutes.

    \b
    Examples:
      perfcast demo
      perfcast demo --target ssh://pi@raspberrypi.local
    """
    from perfcast.cli.demo_tour import Tour
    from perfcast.demo import FULL, QUICK

    with TemporaryDirectory() as folder, Store(store or Path(folder, "demo.db")) as opened:
        tour = Tour(opened, QUICK if quick else FULL, seed, as_json)
        tour.deploy(target, accept_host_key)
        tour.predict()
        tour.find_frontier(Path(folder))
        tour.end(is_kept=store is not None)
