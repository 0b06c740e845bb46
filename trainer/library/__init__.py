"""The work behind `trainer.metres`, `train`, `predict` and `report`."""
