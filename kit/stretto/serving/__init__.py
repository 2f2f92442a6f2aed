"""The A2A server under `stretto.Agent`: durable tasks, their routes and the card."""
