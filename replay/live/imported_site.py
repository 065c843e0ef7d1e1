"""What it takes to serve a HAR or a web archive as captured pages are served."""

from stillframe._core.evidence.datamodel.entries import Request, header_value
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.page_calls import as_page_request, find_imported_origins
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.pages.credentials import find_secret_fields, mask_page_request


class ImportedSite:
    """Another tool has stored form fields in clear, so secrets are compared with no hash."""

    def __init__(self, run: Run) -> None:
        self.origins = find_imported_origins(run)
        self._secrets: dict[int, list[bytes]] = {}

    def take_request(self, request: Request) -> Request:
        """The request as it would have been captured."""
        request = as_page_request(request, self.origins)
        self._secrets[request.call] = [field.text for field in find_secret_fields(request)]
        return mask_page_request(request)

    def has_value(self, call: int, value: bytes) -> bool | None:
        """Whether a call had this secret field. None if the file has a mask in its place."""
        secrets = self._secrets.get(call, [])
        if value in secrets:
            return True
        name = value.partition(b"=")[0] + b"="
        own = [secret for secret in secrets if secret.startswith(name)]
        is_masked = any(b"REDACTED" in it for it in own) or (
            not own and name.startswith(b"cookie ")
        )
        return None if is_masked else False


def lacks_reply(call: Call) -> bool:
    """A HAR may name a reply and leave its body out. Served empty, that would be a blank page."""
    if not call.reply or call.error:
        return True
    is_empty = header_value(call.reply.headers, "content-length") == "0"
    return is_empty and call.method == "GET" and call.status == 200
