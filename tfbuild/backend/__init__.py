"""Running a project's own code (hooks, backend, tests) inside an executor."""
