"""A relay that replaces words in small plain-text requests with others of the same length."""

from types import SimpleNamespace

from support.relay import Relay


class RewritingRelay(Relay):
    def __init__(self, server):
        super().__init__(server)
        self.replacements = {}

    def _forward(self, source, sink, to_server):
        def receive(size):
            data = source.recv(size)
            for old, new in self.replacements.items():
                data = data.replace(old, new)
            return data

        super()._forward(SimpleNamespace(recv=receive) if to_server else source, sink, to_server)
