"""Trees, cycles of trees and networks: storage, creation, variation and text."""
