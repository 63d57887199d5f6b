import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 120)
    return pd.DataFrame(
        {
            "age": age,
            "pay": np.round(age * 3 + rng.normal(0, 9, 120), 1),
            "job": rng.choice(["clerk", "cook, head", "nurse"], 120),
        }
    )


@pytest.fixture
def small():
    """Options for a model that trains in a blink."""
    return {"layers": 1, "width": 32, "heads": 2, "device": "cpu"}


@pytest.fixture(scope="session")
def tokenizer():
    tokenizers = pytest.importorskip("tokenizers")
    made = tokenizers.ByteLevelBPETokenizer()
    words = " age is 1, pay is 2, job is clerk, nurse, cook 3 4 5 6 7 8 9"
    made.train_from_iterator([words] * 3, 300, special_tokens=["<end>"], show_progress=False)
    return tokenizers.Tokenizer.from_str(made.to_str())


@pytest.fixture(scope="session")
def backbones(tmp_path_factory, tokenizer):
    """Folders with an untrained GPT-2 and an untrained LLaMA, each reading 64 tokens."""
    import torch
    import transformers

    torch.manual_seed(0)
    shared = {"vocab_size": tokenizer.get_vocab_size(), "bos_token_id": 0, "eos_token_id": 0}
    shared |= {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    shared |= {"max_position_embeddings": 64}
    configs = {
        "gpt2": transformers.GPT2Config(**shared),
        "llama": transformers.LlamaConfig(
            intermediate_size=64, num_key_value_heads=1, pad_token_id=250, **shared
        ),
    }
    folders = {}
    for name, config in configs.items():
        folders[name] = str(tmp_path_factory.mktemp(name))
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folders[name])
        wrapped = transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, eos_token="<end>"
        )
        wrapped.save_pretrained(folders[name])
    return folders
