"""Portuguese stop words and inflections, without accents.

Snowball's stemmer needs the accents that the index folds away, and would make "care" a form of the English "car".
"""

from typing import NamedTuple

from hermarium.vault.index.words import words_of

STOP_WORDS = frozenset(
    words_of("""
    a ao aos aquela aquele aquilo as com como da das de dela dele deles depois do dos e ela elas ele eles em entre
    essa essas esse esses esta estao estas estava este estes eu foi foram ha isso isto ja lhe mais mas me meu meus
    minha minhas muito na nao nas nem no nos nossa nosso num numa o onde os ou para pela pelas pelo pelos por porque
    pra quais qual quando quanta quantas quanto quantos que quem se seu seus sobre sua suas tambem te tem temos teu
    tinha tua um uma umas uns voce voces
""")
)
MONTHS = words_of("janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro")

# Endings that turn into each other. Subjunctives are left out, which would tie "date" to "data".
_NOUNS = [
    words_of(endings)
    for endings in (
        *("o os a as", "ao oes aes aos", "al ais", "el eis", "ol ois", "ul uis", "em ens", "om ons", "im ins"),
        *("or ores ora oras", "z zes", "gar gares", "lar lares", "her heres", "es eses esa esas"),
    )
]
_CONJUGATIONS = [
    endings.split()
    for endings in (
        "ar o a as am amos ei ou aste aram ava avam avamos ando ado ada ados adas ara arao aria arei aremos asse"
        " amento amentos acao acoes",
        "er o e es em emos i eu este eram ia iam endo ido ida idos idas era erao eria erei eremos esse imento imentos",
        "ir o e es em imos i iu iste iram ia iam indo ido ida idos idas ira irao iria irei iremos isse",
    )
]
_ALSO_ENGLISH = ("e", "es", "er", "o", "i", "a", "as", "em", "ia")
_SHORTEST_ROOT = 3


class Verb(NamedTuple):
    """A verb that a word may be a form of."""

    forms: frozenset[str]
    telling: frozenset[str]  # The forms that no English word looks like.

    def is_likely(self, word: str, known: set[str]) -> bool:
        """Otherwise "corner" would find "corne", and "poster" "poste"."""
        return word in self.telling or not self.telling.isdisjoint(known)


def noun_forms(word: str) -> set[str]:
    return {
        root + other
        for endings in _NOUNS
        for ending in endings
        if word.endswith(ending) and len(root := word.removesuffix(ending)) >= _SHORTEST_ROOT
        for other in endings
    }


def verbs(word: str) -> list[Verb]:
    found = []
    for endings in _CONJUGATIONS:
        ending = max((each for each in endings if word[_SHORTEST_ROOT:].endswith(each)), key=len, default="")
        if ending:
            root = word.removesuffix(ending)
            if ending == "ei" and root.endswith(("gu", "qu")):
                root = root[:-2] + root[-2].replace("q", "c")
            forms = {each: _joined(root, each) for each in endings}
            telling = (form for each, form in forms.items() if each not in _ALSO_ENGLISH)
            found.append(Verb(frozenset(forms.values()), frozenset(telling)))
    return found


def _joined(root: str, ending: str) -> str:
    """Pagar has "paguei", and ficar "fiquei"."""
    hard = {"g": "gu", "c": "qu"}.get(root[-1], root[-1]) if ending == "ei" else root[-1]
    return root[:-1] + hard + ending
