# Header-only, so that both libraries can use it.
