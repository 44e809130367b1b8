"""Small random models in folders, which stand for those on the Hub."""

import json

import safetensors.torch
import torch
import transformers

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "topic", "the", "parcel", "never", "came", "my", "card", "broke"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_bert(folder, half=False, **options):
    folder.mkdir(parents=True)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    transformers.BertTokenizer(str(folder / "vocab.txt")).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(WORDS), intermediate_size=16, initializer_range=0.5, **SIZES)
    network = transformers.BertModel(config).eval().half()
    (network if half else network.float()).save_pretrained(folder, **options)
    return network.float()


def declare(folder, pooling, dense=None, most_tokens=128, prompt=None):
    """The files with which sentence-transformers describes an encoder. `dense` holds a Dense layer's weights."""
    files = {
        "sentence_bert_config.json": {"max_seq_length": most_tokens},
        "1_Pooling/config.json": {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": False, pooling: True},
    }
    if prompt:
        files["config_sentence_transformers.json"] = {"prompts": {"usual": prompt}, "default_prompt_name": "usual"}
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    if dense:
        modules |= {"2_Dense": "Dense", "3_Normalize": "Normalize"}
        sizes = {"in_features": 16, "out_features": len(dense["linear.bias"])}
        files["2_Dense/config.json"] = sizes | {"activation_function": "torch.nn.modules.activation.Tanh"}
    files["modules.json"] = [
        {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for number, (path, kind) in enumerate(modules.items())
    ]
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    if dense:
        safetensors.torch.save_file(dense, folder / "2_Dense" / "model.safetensors")


def save_dino(folder, half=False, **options):
    torch.manual_seed(0)
    network = transformers.Dinov2Model(transformers.Dinov2Config(image_size=8, patch_size=4, **SIZES)).half()
    (network if half else network.float()).save_pretrained(folder, **options)
    processing = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 8}, "crop_size": 8}
    (folder / "preprocessor_config.json").write_text(json.dumps(processing))


def as_format_2(folder, without):
    """Rewrites a saved model as release 2 stored it, `without` the settings that came later."""
    config = json.loads((folder / "config.json").read_text())
    config |= {"format_version": 2, "classes": [], "labeller": None, "preprocessing_in_format_1": None}
    for settings in (config["preprocessing"], *config["preprocessing"].get("features", ())):
        for name in without:
            settings.pop(name, None)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "SHA256SUMS").unlink()


def save_siglip(folder):
    folder.mkdir(parents=True)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    transformers.BertTokenizer(str(folder / "vocab.txt")).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = SIZES | {"intermediate_size": 16}
    text = sizes | {"vocab_size": len(WORDS), "max_position_embeddings": 12}
    config = transformers.SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 8, "patch_size": 4})
    network = transformers.SiglipModel(config).eval()
    network.save_pretrained(folder)
    processing = {"image_processor_type": "SiglipImageProcessor", "size": {"height": 8, "width": 8}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processing))
    return network
