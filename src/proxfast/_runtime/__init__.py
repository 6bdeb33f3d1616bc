"""Threads, workspace, interrupts and progress."""
