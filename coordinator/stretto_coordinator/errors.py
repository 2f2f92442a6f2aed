"""Requests that the coordinator turns down. Each message is meant for whoever asked."""


class Refusal(Exception):
    status = 400


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Unusable(Refusal):
    status = 422


class Busy(Refusal):
    status = 429
