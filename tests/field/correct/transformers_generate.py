# A small Llama answers prompts. Its KV cache grows with each token, and goes with each answer.
# needs: gpu torch transformers
# run => passes clear entries=5
import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=2000,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=4,
    max_position_embeddings=256,
)
model = LlamaForCausalLM(config).cuda().eval()
answers = []
for request in range(16):
    prompt = torch.randint(3, config.vocab_size, (4, 16 + 8 * (request % 3))).cuda()
    output = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        min_new_tokens=32,
        max_new_tokens=32,
        do_sample=True,
        top_k=20,
        use_cache=True,
        pad_token_id=0,
    )
    answers.append(output[0, prompt.shape[1] :].tolist())
print(len(answers), "answers")
