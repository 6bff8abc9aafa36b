"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_STORE = Path("perfcast.db")

StorePath = Annotated[
    Path, typer.Option("--store", envvar="PERFCAST_STORE", help="The store of runs and machines.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seed of every random choice.")]
AcceptHostKey = Annotated[
    bool, typer.Option("--accept-host-key", help="Trust an unknown host key without asking.")
]
Repeat = Annotated[
    int, typer.Option("--repeat", "-r", min=1, max=100_000, help="How many times to run.")
]
Timeout = Annotated[
    float | None, typer.Option("--timeout", min=0.001, help="Kill a run after so many seconds.")
]
Uploads = Annotated[
    list[Path] | None,
    typer.Option("--upload", help="A file or folder to put in the command's working folder."),
]
