"""The web console: static pages over the HTTP API, and the ways to sign in to them."""
