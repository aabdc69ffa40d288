"""What people read: the monthly report, its workbook, and the pack's index."""
