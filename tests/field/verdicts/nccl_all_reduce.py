# NCCL 2.27.3 to 2.28.9 really loses 160 B in each call. The report says so, with NCCL's version.
# needs: gpu torch
# run => passes unclear 'says=160 B' 'says=2\.2[78]\.\d'
import torch
import torch.distributed as dist

dist.init_process_group(
    "nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda:0")
)
x = torch.ones(1024, device="cuda")
for _ in range(20000):
    dist.all_reduce(x)
    torch.cuda.synchronize()
dist.destroy_process_group()
