"""Each learner as a slow and obvious NumPy loop, straight from its equations: the oracle for the engine."""

import numpy as np

from mistakebound.learners.parameters import checked, kind_of

START = {"update": 0, "example": 0, "epoch": 0, None: 0}


def judge(scores, label, rivals=None):
    """The gap, and the direction in which each row of weights would move."""
    if len(scores) == 1:
        y = 1 if label == 1 else -1
        return y * scores[0], np.array([y])
    others = [k for k in rivals or range(len(scores)) if k != label]
    if not others:
        return np.inf, None
    rival = max(others, key=lambda k: (scores[k], -k))
    direction = np.zeros(len(scores))
    direction[label], direction[rival] = 1, -1
    return scores[label] - scores[rival], direction


def winners(scores):
    return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)


def with_intercept(X, model):
    return np.column_stack([X.astype(float), np.full(len(X), float(model.fit_intercept))])


class Plain:
    """Runs `model`'s epochs in file order. Subclasses give the scores and the update."""

    rivals = None

    def __init__(self, model, X, y, weights=None, start=None, clock=None):
        self.model, self.n_scores = model, self.count_scores(y)
        self.clock = dict(clock or START)
        self.history = {"mistakes": [], "updates": [], "val_accuracy": []}
        self.snapshots = []
        self.w = np.zeros((self.n_scores, X.shape[1] + 1)) if start is None else start.copy()
        self.begin(X)
        for _ in range(model.max_iter):
            mistakes, updates = self.learn(X, y, weights)
            self.clock["epoch"] += 1
            self.history["mistakes"].append(mistakes)
            self.history["updates"].append(updates)

    def learn(self, X, y, weights=None):
        mistakes = updates = 0
        rows, weights = with_intercept(X, self.model), np.ones(len(y)) if weights is None else weights
        for x, label, h in zip(rows, y, weights, strict=True):
            if h == 0:
                continue
            gap, direction = self.judge(self.scores(x), label)
            if gap <= self.threshold(h):
                mistakes += gap <= 0
                self.update(x, direction, gap, h)
                updates += 1
                self.clock["update"] += 1
            self.clock["example"] += 1
            self.snapshots.append(self.w.copy())
        return mistakes, updates

    def add_class(self, place):
        """The new class has always had weights of 0. Two classes' `w` splits into `−w/2` and `w/2`."""
        self.w, *self.snapshots = (
            np.insert(w if len(w) > 1 else np.vstack([-w / 2, w / 2]), place, 0, axis=0)
            for w in (self.w, *self.snapshots)
        )
        self.n_scores = len(self.w)

    def count_scores(self, y):
        return 1 if max(y) == 1 else max(y) + 1

    def judge(self, scores, label):
        return judge(scores, label, self.rivals)

    def begin(self, X):
        pass

    def scores(self, x):
        return self.w @ x

    def threshold(self, h):
        return getattr(self.model, "margin", 0)

    @property
    def weights(self):
        return np.mean(self.snapshots, axis=0) if getattr(self.model, "average", False) else self.w

    def decision_function(self, X):
        return (with_intercept(X, self.model) @ self.weights.T).squeeze()


class Perceptron(Plain):
    def update(self, x, direction, gap, h):
        self.w += h * self.model.eta0 / (1 + self.clock[self.model.decay]) * np.outer(direction, x)


class PassiveAggressive(Plain):
    def threshold(self, h):
        return 0 if self.model.update_on == "mistake" else h * self.model.margin

    def update(self, x, direction, gap, h):
        step, loss, C = np.outer(direction, x), h * self.model.margin - gap, self.model.C
        if q := np.sum(step**2):
            self.w += step * (
                min(h * C, loss / q) if self.model.variant == "pa1" else loss / (q + 1 / (2 * C))
            )


class AROW(Plain):
    def begin(self, X):
        self.sigma = np.ones_like(self.w)

    def add_class(self, place):
        self.sigma = np.insert(np.tile(self.sigma, (1 + (self.n_scores == 1), 1)), place, 1, axis=0)
        super().add_class(place)

    def threshold(self, h):
        return np.nextafter(h, 0)

    def update(self, x, direction, gap, h):
        step = np.outer(direction, x)
        v = np.sum(self.sigma * step**2)
        self.w += (h - gap) / (v + self.model.r) * self.sigma * step
        self.sigma -= (self.sigma * step) ** 2 / (v + self.model.r)
        self.sigma = self.sigma.clip(self.model.min_variance)


class Regressor(Plain):
    def count_scores(self, y):
        return 1

    def judge(self, scores, target):
        return self.model.epsilon - abs(target - scores[0]), np.sign(target - scores)

    def threshold(self, h):
        return np.nextafter(0, -1)


class PassiveAggressiveRegressor(Regressor):
    def update(self, x, direction, gap, h):
        loss, C = -gap, h * self.model.C
        if q := x @ x:
            tau = min(C, loss / q) if self.model.variant == "pa1" else loss / (q + 1 / (2 * C))
            self.w += tau * direction * x


class AROWRegressor(Regressor):
    def begin(self, X):
        self.sigma = np.ones_like(self.w)

    def update(self, x, direction, gap, h):
        beta = 1 / (np.sum(self.sigma * x**2) + self.model.r / h)
        self.w += -gap * beta * direction * self.sigma * x
        self.sigma = (self.sigma - beta * (self.sigma * x) ** 2).clip(self.model.min_variance)


class Winnow(Plain):
    def begin(self, X):
        self.u, self.v = np.ones_like(self.w), np.ones_like(self.w)

    def update(self, x, direction, gap, h):
        factor = np.exp(h * self.model.eta0 * np.outer(direction, x))
        self.u, self.v = self.u * factor, self.v / factor
        self.w = self.u - self.v


class VotedPerceptron(Plain):
    def update(self, x, direction, gap, h):
        self.w += h * np.outer(direction, x)

    def decision_function(self, X):
        ballots = np.array([winners(with_intercept(X, self.model) @ w.T) for w in self.snapshots])
        shares = np.array([np.mean(ballots == k, axis=0) for k in range(max(2, self.n_scores))])
        return shares[1] - shares[0] if self.n_scores == 1 else shares.T


class KernelPerceptron(Plain):
    """`w` has a column for the intercept, and then one for each row that ever became a support vector."""

    def begin(self, X):
        self.gamma = 1 / (X.shape[1] * X.var()) if self.model.gamma == "scale" else self.model.gamma
        self.w, self.rows, self.kept = np.zeros((self.n_scores, 1)), np.zeros((0, X.shape[1])), {}

    def features(self, x):
        if self.model.kernel == "poly":
            return np.append(x[-1], (self.gamma * self.rows @ x[:-1] + 1) ** self.model.degree)
        return np.append(x[-1], np.exp(-self.gamma * np.sum((self.rows - x[:-1]) ** 2, axis=1)))

    def scores(self, x):
        return self.w @ self.features(x)

    def update(self, x, direction, gap, h):
        if tuple(x) not in self.kept:
            self.kept[tuple(x)] = self.w.shape[1]
            self.w, self.rows = np.pad(self.w, ((0, 0), (0, 1))), np.vstack([self.rows, x[:-1]])
        self.w[:, self.kept[tuple(x)]] += h * direction
        self.w[:, 0] += h * direction * x[-1]
        if len(self.kept) > (self.model.budget or np.inf):
            self.w[:, self.kept.pop(next(iter(self.kept)))] = 0

    def decision_function(self, X):
        width = self.w.shape[1]
        self.snapshots = [np.pad(w, ((0, 0), (0, width - w.shape[1]))) for w in self.snapshots]
        weights = self.weights * np.isin(np.arange(width), [0, *self.kept.values()])
        return np.array([weights @ self.features(x) for x in with_intercept(X, self.model)]).squeeze()


def train(model, X, y, weights=None, start=None, clock=None):
    return globals()[kind_of(model)](model, X, y, weights, start, clock)


def mix(model, shards, start):
    """Parameter mixing over shards of `(X, y, weights)`: the weights that predict, and the history."""
    one_epoch = checked(model, max_iter=1)
    common, snapshots, clock = start, [], dict(START)
    history = {"mistakes": [], "updates": [], "val_accuracy": []}
    for _ in range(model.max_iter):
        passes = [train(one_epoch, *shard, common, clock) for shard in shards]
        sizes = [len(done.snapshots) for done in passes]
        common = np.average([done.w for done in passes], axis=0, weights=sizes)
        snapshots += [w for done in passes for w in done.snapshots]
        for name in ("mistakes", "updates"):
            history[name].append(sum(done.history[name][0] for done in passes))
        clock["update"] += history["updates"][-1]
        clock["example"] += sum(sizes)
        clock["epoch"] += 1
    return np.mean(snapshots, axis=0) if model.average else common, history
