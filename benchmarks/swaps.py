"""Whether swapping one group between two images changes that factor and no other.

    python benchmarks/swaps.py grid.npz MODEL ...

The judge is a small classifier of the true factors, which is trained on real images alone and then cached. Each factor
is matched to a group by mutual information. An image is given that group from a donor that differs in the factor, and
decoded. The swap is right if the judge finds the donor's value of that factor, and the image's own of every other.
"""

import argparse
import hashlib

import numpy as np
import safetensors.torch
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from torch import nn
from torch.nn.functional import cross_entropy, interpolate

import latentune as lt
from latentune.files import atomically, cache_folder
from latentune.messages import in_chunks

SWAPS_A_FACTOR, ITEMS_MATCHED, ITEMS_TESTED = 1000, 10_000, 2000
BATCH_SIZE, SIDE = 128, 64
GOOD_JUDGE = 0.99


class Judge(nn.Module):
    def __init__(self, channels, sizes):
        super().__init__()
        self.sizes = sizes
        layers = []
        for inputs, outputs, stride in ((channels, 32, 4), (32, 64, 2), (64, 64, 2)):
            layers += [nn.Conv2d(inputs, outputs, stride + 2, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
        dense = [nn.Linear(64 * (SIDE // 16) ** 2, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, sum(sizes))]
        self.network = nn.Sequential(*layers, nn.Flatten(), *dense)

    def forward(self, images):
        """From (n, H, W, C) between 0 and 1 to each factor's logits."""
        images = torch.as_tensor(images).float().permute(0, 3, 1, 2)
        return self.network(interpolate(images, (SIDE, SIDE), mode="area")).split(self.sizes, 1)

    @torch.no_grad()
    def factors_of(self, images):
        parts = [torch.stack([each.argmax(1) for each in self(part)], 1) for part in torch.as_tensor(images).split(256)]
        return torch.cat(parts).numpy()


def pixels(data, positions):
    return data.read(positions, data.items.shape).astype(np.float32) / 255


def judge_of(data, factors, steps):
    """And the share of its answers, on real images that it did not train on, that are right in every factor."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    tested, trained = np.split(random.permutation(len(data)), [min(ITEMS_TESTED, len(data) // 10)])
    test_images = pixels(data, tested)
    judge = Judge(data.items.shape[2], (factors.max(0) + 1).tolist())
    key = hashlib.sha256(test_images.tobytes() + factors.tobytes() + f"{judge} {steps}".encode()).hexdigest()[:16]
    path = cache_folder() / "benchmarks" / f"judge-{key}.safetensors"
    if not path.exists():
        optimiser = torch.optim.AdamW(judge.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
        for _ in in_chunks(steps, 1, "Training the judge"):
            batch = random.choice(trained, BATCH_SIZE)
            optimiser.zero_grad()
            sum(map(cross_entropy, judge(pixels(data, batch)), torch.from_numpy(factors[batch]).T)).backward()
            optimiser.step()
            schedule.step()
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomically(path) as staged:
            staged.write_bytes(safetensors.torch.save(judge.state_dict()))
    judge.load_state_dict(safetensors.torch.load_file(path))
    return judge.eval(), (judge.factors_of(test_images) == factors[tested]).all(1).mean()


def matched(model, embedding, factors):
    """By a factor's number, its group and their normalised mutual information. No group serves two factors."""
    if not model.groups:
        return {}
    shared = np.array([[normalized_mutual_info_score(own, each) for each in embedding.state.T] for own in factors.T])
    return {f: (model.groups[g], shared[f, g]) for f, g in zip(*linear_sum_assignment(shared, True), strict=True)}


def report(model, judge, data, factors, names):
    random = np.random.default_rng(1)
    some = np.sort(random.permutation(len(data))[:ITEMS_MATCHED])
    embedding, factors = model.embed(data.subset(some)), factors[some]
    z, groups = embedding.decoder_means(), matched(model, embedding, factors)
    items = random.permutation(len(z))[:SWAPS_A_FACTOR]
    rebuilt = judge.factors_of(model.decode(z[items])) == factors[items]
    print("| Factor | Group | Shared information | Swap is right | Factor changed | Others kept | Reconstruction |")
    print("|---|---|---|---|---|---|---|")
    shares = np.zeros((len(names), 3))
    for number, name in enumerate(names):
        described = "none | 0"
        if number in groups:
            group, shared = groups[number]
            donors = [random.choice(np.flatnonzero(factors[:, number] != own)) for own in factors[items, number]]
            is_swapped = np.isin(np.arange(z.shape[1]) % embedding.mean.shape[1], group.axes)
            found = judge.factors_of(model.decode(np.where(is_swapped, z[donors], z[items])))
            changed = found[:, number] == factors[donors, number]
            kept = np.delete(found == factors[items], number, 1).all(1)
            shares[number] = np.mean([changed & kept, changed, kept], 1)
            described = f"{group.axes[0]}, a {group.kind} of {group.states} | {shared:.2f}"
        print(f"| {name} | {described} | {percents(*shares[number], rebuilt[:, number].mean())} |")
    print(f"| all | | | {percents(*shares.mean(0), rebuilt.all(1).mean())} |")


def percents(*shares):
    return " | ".join(f"{share:.1%}" for share in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--steps", type=int, default=800, help="of the judge's training")
    given = parser.parse_args()
    data = lt.load_data(given.data)
    if data.factors is None or len(data.items.shape) != 3:
        parser.error(f"{given.data} must hold images and their factors.")
    varies = np.ptp(data.factors * 1.0, axis=0) > 0
    factors = np.stack([np.unique(column, return_inverse=True)[1] for column in data.factors.T[varies]], 1)
    judge, accuracy = judge_of(data, factors, given.steps)
    print(f"The judge is right in every factor on {accuracy:.1%} of the real images that it did not train on.")
    if accuracy < GOOD_JUDGE:
        print("Its own mistakes will lower the shares below. Raise --steps, unless some values look alike.")
    for path in given.models:
        print(f"\n{path}\n")
        report(lt.load_model(path), judge, data, factors, np.array(data.factor_names)[varies])


if __name__ == "__main__":
    main()
