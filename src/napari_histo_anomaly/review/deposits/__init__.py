"""Confirmed verdicts become contiguous deposits, which are placed in the nodes or outside them."""

from napari_histo_anomaly.review.deposits.deposit import ClassRange, Deposit, foci
from napari_histo_anomaly.review.deposits.joining import find_deposits
from napari_histo_anomaly.review.deposits.largest import Largest, largest_deposits
from napari_histo_anomaly.review.deposits.placing import NEAR_NODE_UM, lies_mostly_outside, may_be_separate
