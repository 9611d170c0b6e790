"""Where results are kept: for good, or, if they must not be reused, for one run."""

from contextlib import ExitStack

from tfbuild.cache import Cache
from tfbuild.client_settings.model import without_login
from tfbuild.remote_cache.results import Results
from tfbuild.settings.model import Settings
from tfbuild.steps.action import Action
from tfbuild.util import events
from tfbuild.util.once import Once


class Stores(ExitStack):
    """`settings` are the run's. While it `is_recording` downloads, nothing lasts."""

    def __init__(self, cache: Cache, settings: Settings, *, is_recording: bool) -> None:
        super().__init__()
        self._cache = cache
        self._settings = settings
        self._is_recording = is_recording
        self._once = Once()

    def is_lasting(self, action: Action) -> bool:
        is_online = action.target.settings.allow_network or self._is_recording
        return not (self._settings.no_cache or is_online)

    def of(self, action: Action) -> Results:
        if self.is_lasting(action):
            return self._once("lasting", self._lasting)
        return self._once("private", self._private)

    def _private(self) -> Results:
        return Results(self.enter_context(Cache(self._cache.folder())))

    def _lasting(self) -> Results:
        settings = self._settings
        address = without_login(settings.remote_cache).rstrip("/")
        if settings.remote_cache_upload and not address:
            events.warn("nothing is uploaded, as no remote-cache is set")
        if settings.offline or not address:
            return Results(self._cache, address)
        # The HTTP client is slow to import.
        from tfbuild.remote_cache.entries import Entries
        from tfbuild.remote_cache.server import Server

        server = Server(settings.remote_cache, uploads=settings.remote_cache_upload)
        return Results(self._cache, address, Entries(server))
