"""Readers of audio, images and video."""
