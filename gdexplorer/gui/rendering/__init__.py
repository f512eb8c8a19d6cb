"""Rendering that several features share: figures of views, typeset text and PDF documents."""
