"""Groups conversations that are worth a judge's look. It errs towards grouping, since the judge can split."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import heapify, heappop, heappush

from hermarium.bulk import bulk_work
from hermarium.settings import Clustering
from hermarium.tidy.grouping.conversations import Candidate, Profile
from hermarium.tidy.grouping.resends import resend_groups
from hermarium.tidy.grouping.similarity import scored_pairs

DEFAULT_THRESHOLD = 0.01


@bulk_work()
def clusters(conversations: Sequence[Candidate], settings: Clustering) -> list[list[Candidate]]:
    """`conversations` are oldest first, and so is each cluster. The latest cluster comes first."""
    by_profile = defaultdict[Profile | None, list[Candidate]](list)
    for each in conversations:
        by_profile[each.target].append(each)
    found = [cluster for own in by_profile.values() for cluster in _Clustering(own, settings).run()]
    return sorted(found, key=lambda cluster: cluster[-1].started_at, reverse=True)


class _Clustering:
    """Joins the two closest clusters again and again. A cluster goes by the number of one of its members."""

    def __init__(self, conversations: Sequence[Candidate], settings: Clustering) -> None:
        self._conversations, self._largest = conversations, settings.max_cluster_size
        self._threshold = DEFAULT_THRESHOLD if settings.match_threshold is None else settings.match_threshold
        self._members = {index: [index] for index in range(len(conversations))}
        self._audiences = [each.audience for each in conversations]
        self._ties: list[dict[int, float]] = [{} for _ in conversations]  # The sum of the scores between two clusters.
        for (one, other), score in scored_pairs(conversations).items():
            self._ties[one][other] = self._ties[other][one] = score

    def run(self) -> list[list[Candidate]]:
        numbers = {each: index for index, each in enumerate(self._conversations)}
        for first, *others in resend_groups(self._conversations, self._largest):
            for resend in others:
                self._join(numbers[first], numbers[resend])
        # Joining never brings a third cluster closer, so a stale offer is too good, and is put right in its turn.
        queue = list(filter(None, map(self._best_offer, self._members)))
        heapify(queue)
        while queue:
            _, one, other = offer = heappop(queue)
            if one not in self._members:
                continue
            if other in self._members and self._closeness(one, other) == -offer[0]:
                self._join(one, other)
            if renewed := self._best_offer(one):
                heappush(queue, renewed)
        joined = [sorted(members) for members in self._members.values() if len(members) > 1]
        return [[self._conversations[index] for index in members] for members in joined]

    def _best_offer(self, one: int) -> tuple[float, int, int] | None:
        closeness, other = max([(self._closeness(one, other), other) for other in self._ties[one]], default=(-1, one))
        return (-closeness, one, other) if closeness >= self._threshold else None

    def _closeness(self, one: int, other: int) -> float:
        """The mean score between their members, or -1 if they may not be joined."""
        size, other_size = len(self._members[one]), len(self._members[other])
        audience, other_audience = self._audiences[one], self._audiences[other]
        if size + other_size > self._largest or (audience and other_audience and audience != other_audience):
            return -1
        return self._ties[one][other] / (size * other_size)

    def _join(self, one: int, other: int) -> None:
        self._members[one] += self._members.pop(other)
        self._audiences[one] = self._audiences[one] or self._audiences[other]
        for third, score in self._ties[other].items():
            del self._ties[third][other]
            if third != one:
                self._ties[one][third] = self._ties[third][one] = self._ties[one].get(third, 0) + score
        self._ties[other] = {}
