"""Moving a project over: what `init` reads and saves, and what `wheel --fix` adds."""
