"""A Jupyter Server that offers one review and nothing else: no kernels, and no other files."""

import logging
import tempfile
from collections.abc import Callable, Sequence

from jupyter_server.serverapp import ServerApp

from vidkit.review import server
from vidkit.review.rows import ReviewList


def serve(
    listed: ReviewList, jupyter_arguments: Sequence[str], tell: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C. `tell` gets the page's address."""
    server.ReviewExtension.only = listed
    with tempfile.TemporaryDirectory(prefix="vidkit-review-") as nothing:
        fixed = [
            f"--ServerApp.root_dir={nothing}",
            f"--ServerApp.default_url={server.ADDRESS}",
            f"--ServerApp.jpserver_extensions={server.__name__}=True",
            *("--ServerApp.answer_yes=True", "--allow-root", "--log-level=ERROR"),
        ]
        application = ServerApp.instance()
        application.default_services = ("auth", "security")  # type: ignore[assignment]
        application.initialize([*fixed, *jupyter_arguments], find_extensions=False)
        # It listens only once its loop runs.
        application.io_loop.add_callback(tell, application.display_url.split()[0])
        application.identity_provider.token_generated = False  # Or it prints the address too.
        logging.getLogger("tornado.access").disabled = True
        application.start()
        # Jupyter skips this when Ctrl-C comes without a terminal, as it always does on Windows.
        application.io_loop.run_sync(application.cleanup_extensions)
