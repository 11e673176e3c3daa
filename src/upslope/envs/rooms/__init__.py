"""Rooms: a wheeled robot in a flat, with no task, no reward and no end."""
