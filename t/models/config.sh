# A small Hugging Face config, for the tests of models.
# shellcheck shell=bash

# config 'MORE KEYS': writes config.json. A later key replaces an earlier one.
config() {
    given_as config.json < <(jq -n "{vocab_size: 100, hidden_size: 32, intermediate_size: 48, num_hidden_layers: 2,
        num_attention_heads: 4, num_key_value_heads: 2, torch_dtype: \"bfloat16\"} + {$1}")
}
