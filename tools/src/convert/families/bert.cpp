// BERT and RoBERTa, as embedding models.
#include "convert/families/common.h"
#include "convert/families/families.h"

namespace quantmill::family {

std::vector<Family> bert_families() {
  const Part bert{
      .settings = {{"Skipped", "0"},
                   {"Context", "max_position_embeddings - Skipped"},
                   {"max_position_embeddings", "512"},
                   {"type_vocab_size", "2"},
                   {"tie_word_embeddings", "1"},
                   {"layer_norm_eps", "1e-12"},
                   {"hidden_act", "'gelu'"},
                   {"position_embedding_type", "'absolute'"},
                   {"is_decoder", "0"}},
      .keys = {{"attention.layer_norm_epsilon", "layer_norm_eps", Key::kF32},
               {"attention.causal", "0", Key::kBool}},
      .limits = {kHeadsFillHidden,
                 {"is_causal", "1", ""},
                 {"is_decoder", "!is_decoder", "attends to all tokens"},
                 {"hidden_act", "Gelu[hidden_act]", "computes GELU"},
                 {"position_embedding_type", "position_embedding_type == 'absolute'",
                  "has absolute positions"}},
      .model = {{"embeddings.word_embeddings.weight", "token_embd.weight", "Vocab, Hidden"},
                {"embeddings.position_embeddings.weight", "position_embd.weight",
                 "max_position_embeddings, Hidden", "slice(0, Skipped, Context)"},
                {"embeddings.token_type_embeddings.weight", "token_types.weight",
                 "type_vocab_size, Hidden"},
                {"embeddings.LayerNorm.weight", "token_embd_norm.weight", "Hidden", "", "1"}},
      .layer = {{"attention.self.query.weight", "attn_q.weight", "Hidden, Hidden", "", "1"},
                {"attention.self.key.weight", "attn_k.weight", "Hidden, Hidden", "", "1"},
                {"attention.self.value.weight", "attn_v.weight", "Hidden, Hidden", "", "1"},
                {"attention.output.dense.weight", "attn_output.weight", "Hidden, Hidden", "", "1"},
                {"attention.output.LayerNorm.weight", "attn_output_norm.weight", "Hidden", "", "1"},
                {"intermediate.dense.weight", "ffn_up.weight", "Ff, Hidden", "", "1"},
                {"output.dense.weight", "ffn_down.weight", "Hidden, Ff", "", "1"},
                {"output.LayerNorm.weight", "layer_output_norm.weight", "Hidden", "", "1"}},
      .dropped = {"embeddings.position_ids", "embeddings.token_type_ids", "pooler.", "cls.",
                  "lm_head."},
  };
  // Its positions start after that of padding.
  const Part roberta{.settings = {{"Skipped", "pad_token_id + 1"}, {"pad_token_id", "1"}}};

  return {
      {"bert",
       {"BertModel", "BertForMaskedLM", "BertForPreTraining"},
       {"bert"},
       {sizes(), bert},
       {.used = false},
       {"bert.", "encoder.layer.", "embeddings.word_embeddings.weight"}},
      {"bert",
       {"RobertaModel", "RobertaForMaskedLM", "XLMRobertaModel", "XLMRobertaForMaskedLM"},
       {"roberta", "xlm-roberta"},
       {sizes(), bert, roberta},
       {.used = false},
       {"roberta.", "encoder.layer.", "embeddings.word_embeddings.weight"}},
  };
}

}  // namespace quantmill::family
