"""Every connection that Stretto opens: where it may go, and how much it may bring back."""

from stretto.network.client import Network
from stretto.network.policy import AddressRefused
from stretto.network.replies import ReplyTooLarge
from stretto.network.settings import NetworkSettings

__all__ = ["AddressRefused", "Network", "NetworkSettings", "ReplyTooLarge"]
