"""Few-shot fine-tuning. Each method's file holds its head and its loss, and all train on the same episodes."""

from latentune.methods.fewshot.episodic import Episodic
from latentune.methods.fewshot.gcn import GCN
from latentune.methods.fewshot.lrn import LRN
from latentune.methods.fewshot.matching import MatchingNetwork
from latentune.methods.fewshot.metagan import MetaGAN
from latentune.methods.fewshot.protonet import PrototypicalNetwork
from latentune.methods.fewshot.relation import RelationNetwork
from latentune.methods.fewshot.statistician import NeuralStatistician

METHODS: dict[str, type[Episodic]] = {
    "gcn": GCN,
    "lrn": LRN,
    "protonet": PrototypicalNetwork,
    "matching": MatchingNetwork,
    "relation": RelationNetwork,
    "statistician": NeuralStatistician,
    "metagan": MetaGAN,
}
HEADS = {method.head_type.kind: method.head_type for method in METHODS.values()}
