# Inference with no optimizer, so nothing marks the steps. `tuned` lets cuDNN try its algorithms first.
# needs: gpu torch torchvision
# run plain => passes clear entries=5
# run tuned => passes clear entries=5
import sys
from collections import Counter

import torch
import torchvision

torch.backends.cudnn.benchmark = sys.argv[1] == "tuned"
model = torchvision.models.resnet18(weights=None).cuda().eval()
normalize = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
classes = Counter()
with torch.inference_mode():
    for _ in range(120):
        batch = normalize(torch.rand(8, 3, 224, 224).cuda())
        classes.update(model(batch).softmax(1).argmax(1).tolist())
print(classes.most_common(3))
