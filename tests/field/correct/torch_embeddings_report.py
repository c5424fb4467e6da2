# Rows are embedded on the GPU, then clustered with scikit-learn, tabulated with pandas and plotted.
# needs: gpu torch sklearn pandas matplotlib
# run => passes entries=5
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

plt.switch_backend("Agg")
encoder = torch.nn.LSTM(32, 64, batch_first=True).cuda().eval()
sequences = torch.randn(6400, 20, 32)
embeddings = np.empty((len(sequences), 64), np.float32)
with torch.no_grad():
    for start in range(0, len(sequences), 64):
        outputs, _ = encoder(sequences[start : start + 64].cuda())
        embeddings[start : start + 64] = outputs[:, -1].cpu().numpy()

table = pd.DataFrame(PCA(2).fit_transform(embeddings), columns=["x", "y"])
table["cluster"] = KMeans(5, n_init=2, random_state=0).fit_predict(embeddings)
table.groupby("cluster").mean().to_csv("clusters.csv")
plt.scatter(table["x"], table["y"], c=table["cluster"], s=2)
plt.savefig("clusters.png")
