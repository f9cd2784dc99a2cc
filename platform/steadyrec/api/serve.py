"""Start the endpoint."""

import os
from typing import Any

from steadyrec.console import say
from steadyrec.serving.access import key_digest
from steadyrec.serving.network import free_port
from steadyrec.serving.options import AddressOptions, ModelChoice, ReplicaOptions
from steadyrec.settings import check_names
from steadyrec.tracking.loading import resolve
from steadyrec.workspace import Workspace


def serve(*, home: str | os.PathLike[str] | None = None, **options: Any) -> None:
    """Serve the champion, or the model given, until Ctrl-C or SIGTERM. The options are those of `steadyrec serve`."""
    check_names(options, ModelChoice, AddressOptions, ReplicaOptions)
    choice, address, replicas = ModelChoice.pick(options), AddressOptions.pick(options), ReplicaOptions.pick(options)
    workspace = Workspace.open(home)
    key_digest(address.host)
    port = free_port(address.host, address.port)
    reference = resolve(choice.model, choice.name, workspace)

    from steadyrec.serving.live import load_working, version_of

    load_working(reference, workspace)  # Replicas would take three tries to report what is wrong with it.

    from steadyrec.serving.server import running

    try:
        with running(address.host, port, workspace, choice.model_dump() | replicas.model_dump()) as server:
            what = f"version {reference.version} of {reference.name}" if reference.name else reference.uri
            say(f"Serving {what} at {server.url}. Ctrl-C stops it.")
            say(f"""Try: curl {server.url}/recommend -d '{{"k": 5}}', or open {server.url}/docs""")
            server.watch(version_of(reference))
    except KeyboardInterrupt:
        say("Stopped.")
