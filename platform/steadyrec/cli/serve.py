"""`steadyrec serve`."""

from typing import Any

from steadyrec.cli.options import Home, with_options
from steadyrec.serving.options import AddressOptions, ModelChoice, ReplicaOptions


@with_options(ModelChoice, AddressOptions, ReplicaOptions)
def serve(home: Home = None, **options: Any) -> None:
    """Answer POST /recommend from the champion, and follow it when it changes."""
    from steadyrec.api.serve import serve

    serve(home=home, **options)
