"""A leaderboard whose prizes are paid by a worker, on redis-py.

A client library needs no support for the commands of Zest: `send` below sends any. Try it on a scratch server with
`python leaderboard.py redis://127.0.0.1:6379`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from redis import Redis


@dataclass(frozen=True)
class Standing:
    player: str
    coins: int
    rank: int


def send(client: Redis, command: str, *arguments: str | int) -> Any:
    """Returns the reply as it came. redis-py would reshape that of a command that it knows, such as ZADD."""
    connection = client.connection_pool.get_connection()
    try:
        connection.send_command(command, *arguments)
        return connection.read_response()
    finally:
        client.connection_pool.release(connection)


class Leaderboard:
    """Whoever reaches a number of coins first wins the tie, and coins are exact up to 2**63 - 1."""

    def __init__(self, client: Redis, key: str) -> None:
        self.client = client
        self.key = key

    def award(self, player: str, coins: int) -> int:
        # Any write may create the key, so each brings the settings.
        settings = ("TIEBREAK", "FIRSTHIGH", "SCORES", "INT64")
        return int(send(self.client, "ZADD", self.key, *settings, "INCR", coins, player))

    def top(self, count: int) -> list[Standing]:
        return self._page("ZRANGE", 0, count - 1, "REV", "WITHRANKS")

    def around(self, player: str, reach: int) -> list[Standing]:
        return self._page("ZAROUND", player, reach, reach, "REV")

    def rank_among(self, player: str, friends_key: str) -> int | None:
        rank: int | None = send(self.client, "ZREVRANK", self.key, player, "AMONG", friends_key)
        return rank

    def coins_of_top(self, count: int) -> int:
        return int(send(self.client, "ZSUM", self.key, 0, count - 1, "REV"))

    def raffle(self, winners: int) -> list[str]:
        """Each coin is a ticket."""
        return list(send(self.client, "ZRANDMEMBER", self.key, winners, "WEIGHTED"))

    def _page(self, command: str, *arguments: str | int) -> list[Standing]:
        rows = send(self.client, command, self.key, *arguments)
        return [Standing(player, int(coins), rank) for player, coins, rank in rows]


class Jobs:
    """A job runs at least once, so running it again has to be harmless."""

    def __init__(self, client: Redis, key: str) -> None:
        self.client = client
        self.key = key

    def schedule(self, job: str, unix_ms: int = 0) -> None:
        self.client.zadd(self.key, {job: unix_ms}, nx=True)

    def work(self, run: Callable[[str], object], lease_ms: int, patience_seconds: int = 2) -> bool:
        """Runs the next job that falls due. If `run` fails or the process dies, the job comes back after the lease."""
        reply = send(self.client, "BZMPOP", patience_seconds, 1, self.key, "MIN", "DUE", "LEASE", lease_ms)
        if reply is None:
            return False
        _, [(job, _)] = reply
        run(job)
        self.client.zrem(self.key, job)
        return True


def main(url: str) -> None:
    client = Redis.from_url(url, decode_responses=True)
    client.delete("example:board", "example:friends", "example:payouts")
    board, payouts = Leaderboard(client, "example:board"), Jobs(client, "example:payouts")

    fortune = 2**53 + 1
    for player, coins in [("bob", fortune), ("cat", fortune), ("ann", 70), ("dan", 0)]:
        board.award(player, coins)
    client.sadd("example:friends", "cat", "dan")
    assert board.top(2) == [Standing("bob", fortune, 0), Standing("cat", fortune, 1)]
    assert [standing.player for standing in board.around("ann", 1)] == ["cat", "ann", "dan"]
    assert board.rank_among("ann", "example:friends") == 1
    assert board.coins_of_top(3) == 2 * fortune + 70

    def crash(job: str) -> None:
        raise TimeoutError(f"the bank did not answer about {job}")

    [winner] = board.raffle(1)
    payouts.schedule(winner)
    try:
        payouts.work(crash, lease_ms=100)
    except TimeoutError as error:
        print(f"The first worker failed: {error}.")
    paid: set[str] = set()
    assert payouts.work(paid.add, lease_ms=30_000)
    assert paid == {winner} and not client.exists("example:payouts")
    print(f"The second paid {winner}.")


if __name__ == "__main__":
    main(sys.argv[1])
