"""The code-change team: a coder, a tester and a reviewer loop until a patch can stand."""
