"""What jobs run on: their base class, their wire protocol and the runners."""
