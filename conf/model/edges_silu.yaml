# 144 places with six directions each.
hidden: [864, 157]
unit: silu
