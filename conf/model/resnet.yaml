# ResNet-20, but for a first layer with a stride, which quarters the work.
family: ResNet
width: 64
depth: 3
stride: 2
