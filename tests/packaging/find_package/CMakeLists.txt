cmake_minimum_required(VERSION 3.22)
project(consumer C)

find_package(stackweave 1.0 REQUIRED COMPONENTS ${LIBRARY})
include(../consumers.cmake)
