"""Real architectures, built tiny from their configs."""

import pytest
import torch
import transformers as hf
from torch.testing import assert_close

from dnn_predict import compress, convert, load, report, save, to_dense

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
MODELS = {
    "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=30, n_embd=16, n_layer=2, n_head=2, n_positions=8)),
    "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=30, **SIZES)),
    "bert": lambda: hf.BertForMaskedLM(hf.BertConfig(vocab_size=30, **SIZES)),
    "t5": lambda: hf.T5ForConditionalGeneration(
        hf.T5Config(vocab_size=30, d_model=16, d_kv=8, d_ff=24, num_layers=2, num_heads=2, decoder_start_token_id=0)
    ),
    "vit": lambda: hf.ViTForImageClassification(hf.ViTConfig(image_size=8, patch_size=4, **SIZES)),
    "resnet": lambda: hf.ResNetForImageClassification(
        hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 16], depths=[1, 1])
    ),
}
TEXT = ["gpt2", "llama", "bert", "t5"]


def batch(name):
    if name not in TEXT:
        return {"pixel_values": torch.randn(12, 3, 8, 8), "labels": torch.arange(12) % 2}
    tokens, real = torch.randint(30, (12, 6)), torch.arange(6) < torch.randint(2, 7, (12, 1))
    return {"input_ids": tokens, "attention_mask": real.long(), "labels": tokens.masked_fill(~real, -100)}


@pytest.mark.parametrize("name", MODELS)
def test_convert_train_save_and_load(tmp_path, name):
    torch.manual_seed(0)
    original, inputs = MODELS[name]().eval(), batch(name)
    model = convert(original, 0.5, inputs, verbose=False)
    rows = report(model)
    assert sum(row.dense for row in rows) == sum(each.numel() for each in original.parameters() if each.ndim > 1)
    assert all(row.dictionary or "Embedding" in row.detail or "tied to" in row.detail for row in rows)

    optimiser, losses = torch.optim.AdamW(model.parameters(), 0.003), []
    for _ in range(8):
        optimiser.zero_grad()
        losses.append(model(**inputs).loss)
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.97 * losses[0]

    save(model, tmp_path / "model")
    dense, expected = to_dense(model), model(**inputs).logits
    assert torch.equal(load(MODELS[name]().eval(), tmp_path / "model")(**inputs).logits, expected)
    assert_close(dense(**inputs).logits, expected, rtol=1e-4, atol=1e-4)
    assert [type(each) for each in dense.modules()] == [type(each) for each in original.modules()]


@pytest.mark.parametrize("name", TEXT)
@pytest.mark.parametrize("shrink", [convert, compress])
def test_padding_has_no_part_in_the_calibration(name, shrink):
    torch.manual_seed(0)
    original, inputs = MODELS[name]().eval(), batch(name)
    other = inputs | {"input_ids": inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, 7)}
    states = []
    for sample in (inputs, other):
        torch.manual_seed(1)
        states.append(shrink(original, 0.25, sample, verbose=False).state_dict())
    assert_close(*states)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shrink", [convert, compress])
def test_what_save_pretrained_wrote_gives_the_right_model_or_an_error(tmp_path, name, shrink):
    torch.manual_seed(0)
    original, inputs = MODELS[name]().eval(), batch(name)
    model = shrink(original, 0.5, inputs, verbose=False)
    model.save_pretrained(tmp_path, max_shard_size="10KB" if name == "t5" else "1GB")
    with pytest.raises(RuntimeError, match="mismatch"):
        type(original).from_pretrained(tmp_path)
    with torch.device("meta"):
        empty = MODELS[name]().eval()
    for target in (MODELS[name]().eval(), empty):
        assert torch.equal(load(target, tmp_path)(**inputs).logits, model(**inputs).logits)
        assert sum(each.numel() for each in target.parameters()) == sum(each.numel() for each in model.parameters())

    to_dense(model).save_pretrained(tmp_path / "dense")
    dense = type(original).from_pretrained(tmp_path / "dense")
    assert_close(dense(**inputs).logits, model(**inputs).logits, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_a_compressed_model_generates_as_its_dense_form_does_and_forms_no_weight(name, monkeypatch):
    torch.manual_seed(0)
    model, prompt = compress(MODELS[name]().eval(), 0.7, [batch(name), batch(name)], verbose=False), batch(name)
    options = {"inputs": prompt["input_ids"][:, :2], "max_new_tokens": 4, "do_sample": False, "pad_token_id": 0}
    expected = to_dense(model).generate(**options)
    monkeypatch.setattr("dnn_predict.method.layers.compressed.Compressed.formed", None)
    assert torch.equal(model.generate(**options), expected)
