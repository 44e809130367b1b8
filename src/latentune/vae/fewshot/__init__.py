"""Few-shot fine-tuning. Each method's file holds its head and its loss, and all train on the same episodes."""

from latentune.vae.fewshot.episodic import Episodic
from latentune.vae.fewshot.gcn import GCN
from latentune.vae.fewshot.lrn import LRN
from latentune.vae.fewshot.matching import MatchingNetwork
from latentune.vae.fewshot.metagan import MetaGAN
from latentune.vae.fewshot.protonet import PrototypicalNetwork
from latentune.vae.fewshot.relation import RelationNetwork
from latentune.vae.fewshot.statistician import NeuralStatistician

METHODS: dict[str, type[Episodic]] = {
    "gcn": GCN,
    "lrn": LRN,
    "protonet": PrototypicalNetwork,
    "matching": MatchingNetwork,
    "relation": RelationNetwork,
    "statistician": NeuralStatistician,
    "metagan": MetaGAN,
}
COMPARISON_HEADS = {method.head_type.kind: method.head_type for method in METHODS.values()}
