"""Gives a task to another agent and follows it, whatever that agent or the network does."""

from stretto.calling.call import Call, Pace, PushTarget
from stretto.calling.calls import Calls
from stretto.calling.credentials import Credentials
from stretto.calling.settings import CallingSettings
from stretto.calling.tokens import Token, TokenSource

__all__ = [
    "Call",
    "CallingSettings",
    "Calls",
    "Credentials",
    "Pace",
    "PushTarget",
    "Token",
    "TokenSource",
]
