import numpy as np
from sklearn.datasets import make_moons

import widemargin as wm
from widemargin.training import progress


def test_the_bar_rises_while_the_violation_is_flat_and_is_full_only_after_the_check(monkeypatch):
    shown, show = [], progress._Progress._show

    def record(self, number, done, violation, support):
        show(self, number, done, violation, support)
        shown.append((self._bar.n, violation, support))

    monkeypatch.setattr(progress._Progress, "_show", record)
    model = wm.SVC(verbose=True).fit(*make_moons(12_000, noise=0.5, random_state=0))
    shares, violations, supports = np.array(shown).T
    assert (np.diff(shares) >= 0).all()
    assert shares[-2] < 0.9 < shares[-1]
    half_found = np.argmax(supports > len(model.support_) / 2)
    assert violations[half_found] > violations[0]
    assert 0.15 < shares[half_found] < 0.45
