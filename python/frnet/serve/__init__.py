"""An HTTP server, so that many clients can share one model: `python -m frnet.serve`.

`frnet.serve.app.create_app` gives its ASGI application.
"""

from frnet._extras import require

require("serve", "fastapi", "uvicorn", "prometheus_client", "orjson")
