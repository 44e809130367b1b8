"""Few-shot fine-tuning. Each method's file holds its head and its loss, and all train on the same episodes."""

from latentune.vae.fewshot import gcn, lrn, matching, metagan, protonet, relation, statistician
from latentune.vae.fewshot.episodic import Episodic

METHODS: dict[str, type[Episodic]] = {
    "gcn": gcn.GCN,
    "lrn": lrn.LRN,
    "protonet": protonet.PrototypicalNetwork,
    "matching": matching.MatchingNetwork,
    "relation": relation.RelationNetwork,
    "statistician": statistician.NeuralStatistician,
    "metagan": metagan.MetaGAN,
}
COMPARISON_HEADS = {method.head_type.kind: method.head_type for method in METHODS.values()}
