"""loader.py MIB: train a small network on that much data, through a DataLoader with two workers."""
import sys

import torch

WIDTH = 4096

rows = (int(sys.argv[1]) << 20) // (4 * WIDTH)
data = torch.utils.data.TensorDataset(torch.rand(rows, WIDTH), torch.rand(rows, 1))
loader = torch.utils.data.DataLoader(data, batch_size=256, shuffle=True, num_workers=2)
model = torch.nn.Sequential(torch.nn.Linear(WIDTH, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
optimizer = torch.optim.Adam(model.parameters())
for epoch in range(3):
    for inputs, targets in loader:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
