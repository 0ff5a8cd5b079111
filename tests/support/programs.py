"""Made-up programs, as the kernels that they run, with the steps and layers that they are known to have."""

from dataclasses import dataclass, field

from reports import EPOCH_US, write_rows

SIMPLE = ["Add", "Mul", "Cast", "Transpose", "Slice", "ConcatD", "Neg", "RealDiv", "Sub", "ReduceSum", "TensorMove"]
SET_UP = ["DSARandomNormal", "Cast", "ZerosLike", "Fill", "TensorMove"]


@dataclass
class Model:
    """The kernels of a pass. An anonymous one has names that say nothing, so that only repetition can tell."""

    head: list
    layer: list
    tail: list
    depth: int

    def forward(self):
        return self.head + self.layer * self.depth + self.tail


def shuffled(random, kernels):
    return random.sample(kernels, len(kernels))


def made_up_model(random, anonymous=False, suffix=""):
    if anonymous:
        common = [f"kernel{i}{suffix}" for i in range(random.randint(4, 12))]
        layer = shuffled(random, [f"core{suffix}", *random.choices(common, k=random.randint(8, 40))])
        head = [f"first{suffix}", *random.choices(common, k=random.randint(0, 6)), f"ready{suffix}"]
        tail = [f"done{suffix}", *random.choices(common, k=random.randint(0, 4)), f"last{suffix}"]
    else:
        heavy = ["MatMulV2"] * random.randint(3, 7) + [f"FlashAttentionScore{suffix}"] + [f"RmsNorm{suffix}"] * 2
        layer = shuffled(random, heavy + random.choices(SIMPLE, k=random.randint(4, 40)))
        head = ["EmbeddingDenseGrad" if suffix else "GatherV2", *random.choices(SIMPLE, k=random.randint(0, 8)), "Cos"]
        tail = [f"LayerNorm{suffix}", "MatMulV2", *random.choices(SIMPLE, k=random.randint(0, 4)), f"ArgMax{suffix}"]
    return Model(head, layer, tail, random.randint(4, 16))


@dataclass
class Timeline:
    """Lays kernels out in time. With `paced` the host pauses between steps; otherwise the device is never idle."""

    random: object
    paced: bool = True
    rows: list = field(default_factory=list)
    step_starts: list = field(default_factory=list)
    step_kernels: list = field(default_factory=list)
    now: int = 0

    def add(self, name, duration=None, stream=2, start=None, shapes="N/A"):
        duration = duration or 4 + sum(name.encode()) % 23
        if start is None:
            start = self.now + (self.random.randint(0, 20) if self.paced else 0)
            self.now = start + duration
        self.rows.append((start, duration, name, stream, shapes))
        return start

    def outside(self, names):
        for name in names:
            self.add(name)

    def step(self, names, beside=(), shapes="N/A"):
        """The kernels `beside` run on another stream, anywhere within the step."""
        self.now += 300 * self.paced
        starts = [self.add(name, shapes=shapes) for name in names]
        for name in beside:
            self.add(name, 3, stream=5, start=self.random.randint(starts[0] + 1, starts[-1] - 4))
        self.step_starts.append(starts[0])
        self.step_kernels.append(len(names) + len(beside))

    def write(self, path, starts=True, streams=True):
        titles = ["Op Name", "Task Duration(us)", "Input Shapes"]
        titles += ["Task Start Time(us)"] * starts + ["Stream ID"] * streams
        rows = [
            [name, duration, shapes] + [f"{EPOCH_US + start}.125"] * starts + [stream] * streams
            for start, duration, name, stream, shapes in sorted(self.rows)
        ]
        return write_rows(path, [titles, *rows])
