"""Real Hermes with its folder outside its HOME, since 0.22 refuses to open `~/.hermes` from within a test run."""

from tests.support.real_hermes import RealHermes


class HermesApart(RealHermes):
    def environment(self, **variables):
        (user := self.home / "user").mkdir(exist_ok=True)
        return super().environment(**{"HOME": str(user)} | variables)
