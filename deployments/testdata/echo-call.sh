#!/bin/sh
# Stands in for a program that would change the system.
echo "${0##*/} $*"
